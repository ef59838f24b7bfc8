//! What a row must reach.

#[derive(Clone, Copy)]
pub enum Bar {
    /// The row is only reported.
    None,
    /// The most that we may cost, in nanoseconds.
    Under(f64),
    /// A lead over the best peer, or nearness to bare tokio where that lead is out of its reach too.
    Lead {
        /// The least that the best peer may cost, as a multiple of our cost.
        over_peer: f64,
        /// The most that we may cost as a multiple of bare, where bare itself misses `over_peer`.
        /// With `None`, `over_peer` always applies.
        or_within_bare: Option<f64>,
    },
    /// Two leads over the best peer, each the least that it may cost as a multiple of our cost.
    MustAndAim { must: f64, aim: f64 },
}

impl Bar {
    /// Says which test applies and whether it is met; `None` if a cost that it needs is missing.
    pub fn judge(self, ours: f64, peer: Option<f64>, bare: Option<f64>) -> Option<String> {
        let (allowed, test) = match self {
            Self::None => return Some(String::new()),
            Self::Under(limit) => (limit, format!("under {} ms", limit / 1e6)),
            Self::MustAndAim { must, aim } => {
                let [must, aim] = [must, aim].map(|lead| {
                    Some(format!(
                        "{lead}×: {}",
                        if ours <= peer? / lead {
                            "met"
                        } else {
                            "**missed**"
                        }
                    ))
                });
                return Some(format!("must {}, aim {}", must?, aim?));
            }
            Self::Lead {
                over_peer,
                or_within_bare: Some(within),
            } if bare? > peer? / over_peer => (bare? * within, format!("within {within}× of bare")),
            Self::Lead { over_peer, .. } => (peer? / over_peer, format!("{over_peer}× the peer")),
        };
        let verdict = if ours <= allowed { "met" } else { "**missed**" };
        Some(format!("{test}: {verdict}"))
    }
}

#[cfg(test)]
mod tests {
    use super::Bar;

    const BAR: Bar = Bar::Lead {
        over_peer: 2.0,
        or_within_bare: Some(1.25),
    };

    #[test]
    fn the_peer_sets_the_bar_where_bare_leaves_room() {
        let judge = |ours| BAR.judge(ours, Some(100.0), Some(48.0)).unwrap();
        assert_eq!(judge(50.0), "2× the peer: met");
        assert_eq!(judge(51.0), "2× the peer: **missed**");
    }

    #[test]
    fn bare_sets_the_bar_where_it_leaves_no_room() {
        let judge = |ours| BAR.judge(ours, Some(100.0), Some(80.0)).unwrap();
        assert_eq!(judge(100.0), "within 1.25× of bare: met");
        assert_eq!(judge(101.0), "within 1.25× of bare: **missed**");
    }

    #[test]
    fn a_bar_that_needs_bare_is_not_judged_without_it() {
        assert_eq!(BAR.judge(1.0, Some(100.0), None), None);
    }
}
