//! What a row must reach.

use std::fmt;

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
    /// Two leads over the best peer. Such a row is also charted, and its growth is judged.
    MustAndAim {
        must: f64,
        aim: f64,
        /// A cost of at most this multiple of bare also meets the must, but not the aim.
        or_within_bare: Option<f64>,
    },
}

/// The test that applied, and how it went.
pub struct Verdict {
    pub test: String,
    pub met: bool,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = if self.met { "met" } else { "**missed**" };
        write!(f, "{}: {word}", self.test)
    }
}

impl Bar {
    /// Judges the must; `None` if there is none, or a cost that it needs is missing.
    pub fn judge(self, ours: f64, peer: Option<f64>, bare: Option<f64>) -> Option<Verdict> {
        let (allowed, test) = match self {
            Self::None => return None,
            Self::Under(limit) => (limit, format!("under {} ms", limit / 1e6)),
            Self::Lead {
                over_peer,
                or_within_bare: Some(within),
            } if bare? > peer? / over_peer => (bare? * within, format!("within {within}× of bare")),
            Self::Lead { over_peer, .. } => (peer? / over_peer, format!("{over_peer}× the peer")),
            Self::MustAndAim {
                must,
                or_within_bare,
                ..
            } => match or_within_bare.zip(bare) {
                Some((within, bare)) if bare * within > peer? / must => {
                    (bare * within, format!("within {within}× of bare"))
                }
                _ => (peer? / must, format!("{must}×")),
            },
        };
        let met = ours <= allowed;
        Some(Verdict { test, met })
    }

    /// The bar whose must is this one's aim.
    pub fn aim(self) -> Self {
        match self {
            Self::MustAndAim { aim, .. } => Self::MustAndAim {
                must: aim,
                aim,
                or_within_bare: None,
            },
            _ => Self::None,
        }
    }

    /// The must and the aim, of a bar that has both.
    pub fn leads(self) -> Option<[f64; 2]> {
        match self {
            Self::MustAndAim { must, aim, .. } => Some([must, aim]),
            _ => None,
        }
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
        let judge = |ours| {
            BAR.judge(ours, Some(100.0), Some(48.0))
                .unwrap()
                .to_string()
        };
        assert_eq!(judge(50.0), "2× the peer: met");
        assert_eq!(judge(51.0), "2× the peer: **missed**");
    }

    #[test]
    fn bare_sets_the_bar_where_it_leaves_no_room() {
        let judge = |ours| {
            BAR.judge(ours, Some(100.0), Some(80.0))
                .unwrap()
                .to_string()
        };
        assert_eq!(judge(100.0), "within 1.25× of bare: met");
        assert_eq!(judge(101.0), "within 1.25× of bare: **missed**");
    }

    #[test]
    fn a_bar_that_needs_bare_is_not_judged_without_it() {
        assert!(BAR.judge(1.0, Some(100.0), None).is_none());
    }

    #[test]
    fn a_must_and_its_aim_are_judged_apart() {
        let bar = Bar::MustAndAim {
            must: 2.0,
            aim: 4.0,
            or_within_bare: None,
        };
        let judge =
            |ours| [bar, bar.aim()].map(|bar| bar.judge(ours, Some(100.0), None).unwrap().met);
        assert_eq!(judge(25.0), [true, true]);
        assert_eq!(judge(50.0), [true, false]);
        assert_eq!(judge(51.0), [false, false]);
    }

    #[test]
    fn a_cost_near_bare_meets_the_must_but_not_the_aim() {
        let bar = Bar::MustAndAim {
            must: 2.0,
            aim: 4.0,
            or_within_bare: Some(1.25),
        };
        let judge = |ours, bare| {
            [bar, bar.aim()].map(|bar| bar.judge(ours, Some(100.0), Some(bare)).unwrap().met)
        };
        assert_eq!(judge(60.0, 48.0), [true, false]);
        assert_eq!(judge(61.0, 48.0), [false, false]);
        assert_eq!(judge(50.0, 10.0), [true, false]);
    }
}
