//! The value of `CONTROLS_REPLAY`. It holds only characters that no shell treats specially.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::sim::{Schedule, Trace, mix};

pub(super) const VARIABLE: &str = "CONTROLS_REPLAY";
const VERSION: &str = "v1";
/// Comes before the fingerprint of a run that does not repeat exactly.
const RANDOM: &str = "r";

pub(super) struct Replay {
    /// The id of the search that printed it, from `identify`.
    pub(super) search: u32,
    pub(super) schedule: Schedule,
    pub(super) fingerprint: u32,
    /// Whether the schedule gave the same run every time.
    pub(super) is_exact: bool,
}

impl Replay {
    pub(super) fn of(search: u32, trace: &Trace, is_exact: bool) -> Self {
        Self {
            search,
            schedule: trace.schedule.clone(),
            fingerprint: trace.fingerprint as u32,
            is_exact,
        }
    }
}

/// An id that tells a search from the others in its process. It hashes the test's name, the
/// scenario's type and how many searches of that type came before. A line number would change as
/// the user edits the test.
pub(super) fn identify(scenario: &'static str) -> u32 {
    thread_local! {
        static SEARCHES: RefCell<BTreeMap<&'static str, u32>> = const { RefCell::new(BTreeMap::new()) };
    }
    let nth = SEARCHES.with_borrow_mut(|searches| {
        let count = searches.entry(scenario).or_default();
        *count += 1;
        *count
    });
    let thread = std::thread::current();
    hash(&format!("{} {scenario} {nth}", thread.name().unwrap_or("")))
}

/// Takes off the spaces and quotes that come with a pasted value.
pub(super) fn unquote(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'`‘’“”".contains(c))
}

fn hash(text: &str) -> u32 {
    text.bytes().fold(0, |hash, byte| mix(hash, byte.into())) as u32
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = |map: &BTreeMap<usize, usize>| {
            let pairs = map.iter().map(|(key, value)| format!("{key}.{value}"));
            pairs.collect::<Vec<_>>().join("_")
        };
        let body = format!(
            "{VERSION}-{:08x}-j{}-d{}-i{}-{}{:08x}",
            self.search,
            self.schedule.jitter,
            pairs(&self.schedule.departures),
            pairs(&self.schedule.injections),
            if self.is_exact { "" } else { RANDOM },
            self.fingerprint,
        );
        write!(f, "{body}-{:08x}", hash(&body))
    }
}

impl FromStr for Replay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = unquote(text);
        let named = text
            .strip_prefix(VARIABLE)
            .and_then(|rest| rest.strip_prefix('='));
        let text = named.map_or(text, unquote);
        let version = text.split_once('-').map_or("", |(version, _)| version);
        let is_numbered = version
            .strip_prefix('v')
            .is_some_and(|n| n.parse::<u8>().is_ok());
        if is_numbered && version != VERSION {
            return Err(format!(
                "{VARIABLE} is outdated: its format is {version}, and this controls-testkit reads \
                 {VERSION}. Unset it and search again."
            ));
        }
        parse(text).ok_or_else(|| {
            format!(
                "{VARIABLE} is damaged: {text:?} is not a value that a search printed, or only \
                 part of one. Copy the whole line again, or unset it."
            )
        })
    }
}

fn parse(text: &str) -> Option<Replay> {
    let hex = |field| u32::from_str_radix(field, 16).ok();
    let pairs = |field: &str| -> Option<BTreeMap<usize, usize>> {
        let pairs = field.split_terminator('_').map(|pair| {
            let (key, value) = pair.split_once('.')?;
            Some((key.parse().ok()?, value.parse().ok()?))
        });
        pairs.collect()
    };
    let (body, checksum) = text.rsplit_once('-')?;
    let fields: Vec<_> = body.split('-').collect();
    let [VERSION, search, jitter, departures, injections, fingerprint] = fields[..] else {
        return None;
    };
    let replay = Replay {
        search: hex(search)?,
        schedule: Schedule {
            jitter: jitter.strip_prefix('j')?.parse().ok()?,
            departures: pairs(departures.strip_prefix('d')?)?,
            injections: pairs(injections.strip_prefix('i')?)?,
        },
        fingerprint: hex(fingerprint.trim_start_matches(RANDOM))?,
        is_exact: !fingerprint.starts_with(RANDOM),
    };
    (hex(checksum)? == hash(body)).then_some(replay)
}
