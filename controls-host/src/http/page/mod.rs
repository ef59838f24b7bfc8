//! `/statusz`: the live tree as one page.

mod select;
mod view;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_lite::future::zip;
use http::header::CONTENT_SECURITY_POLICY;
use http::{HeaderValue, StatusCode};
use sha2::{Digest, Sha256};

use super::health::Gate;
use super::{Probes, Reply, reply};
use view::Page;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Allows the page's own style and script, and a fetch of itself. Nothing else loads or runs.
static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    // A browser turns CRLF into LF before it hashes, and a checkout may have either.
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text.replace("\r\n", "\n")));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        hash(STYLE),
        hash(SCRIPT),
    );
    HeaderValue::try_from(policy).expect("base64 is fit for a header")
});

pub(super) async fn answer(probes: &Probes, search: &str) -> Reply {
    let (readiness, liveness) = zip(
        Gate::Readiness.report(probes),
        Gate::Liveness.report(probes),
    )
    .await;
    let _turn = probes.shared.page_turn.lock().await;
    let tree = probes.monitor().tree_yielding().await;
    let page = Page {
        tree: &tree,
        readiness,
        liveness,
        search,
        found: select::named(&tree, search).await,
        trouble: select::troubled(&tree).await,
        outline: select::outline(&tree).await,
        show_errors: probes.show_errors,
    };
    let html = HeaderValue::from_static("text/html; charset=utf-8");
    let mut reply = reply(StatusCode::OK, html, page.render().into_string());
    reply
        .headers_mut()
        .insert(CONTENT_SECURITY_POLICY, POLICY.clone());
    reply
}
