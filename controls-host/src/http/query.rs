//! What a request asks for besides its path.

use std::borrow::Cow;
use std::collections::BTreeSet;

use http::header::ACCEPT;
use http::request::Parts;

#[derive(Default)]
pub(super) struct Query<'a> {
    pub(super) verbose: bool,
    pub(super) excluded: BTreeSet<Cow<'a, str>>,
    /// Whether JSON was asked for. `None` leaves it to the endpoint.
    pub(super) json: Option<bool>,
    pub(super) search: Cow<'a, str>,
}

impl<'a> Query<'a> {
    pub(super) fn of(request: &'a Parts) -> Result<Self, &'static str> {
        let mut query = Self::default();
        let pairs = request.uri.query().unwrap_or_default();
        for (key, value) in form_urlencoded::parse(pairs.as_bytes()) {
            match &*key {
                "verbose" => query.verbose = true,
                "exclude" => drop(query.excluded.insert(value)),
                "format" if value.eq_ignore_ascii_case("json") => query.json = Some(true),
                "format" if value.eq_ignore_ascii_case("text") => query.json = Some(false),
                "format" => return Err("format must be json or text\n"),
                "q" => query.search = value,
                _ => {}
            }
        }
        let accept = request.headers.get(ACCEPT);
        let accepts_json = accept.is_some_and(|to| to.as_bytes().starts_with(b"application/json"));
        let implied = if query.verbose {
            Some(false)
        } else {
            accepts_json.then_some(true)
        };
        query.json = query.json.or(implied);
        Ok(query)
    }
}
