//! `/statusz`: the live tree as one page.

mod select;
mod view;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use controls_core::Monitor;
use futures_lite::future::zip;
use http::header::{CONTENT_SECURITY_POLICY, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use sha2::{Digest, Sha256};

use super::health::redacted;
use super::response::{Reply, plain, reply};
use view::{Page, SCRIPT, STYLE};

/// How many viewers may wait for a page. Each holds a connection, and the probes need some too.
const QUEUE_LIMIT: usize = 64;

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

/// Pages are rendered one at a time, so that many viewers cannot crowd out the service's own work.
#[derive(Debug)]
pub(super) struct Queue {
    viewers: async_lock::Semaphore,
    rendering: async_lock::Mutex<()>,
}

impl Queue {
    pub(super) fn new() -> Self {
        Self {
            viewers: async_lock::Semaphore::new(QUEUE_LIMIT),
            rendering: async_lock::Mutex::new(()),
        }
    }
}

pub(super) async fn answer(
    monitor: &Monitor,
    show_errors: bool,
    queue: &Queue,
    search: &str,
) -> Reply {
    let Some(_permit) = queue.viewers.try_acquire() else {
        let mut busy = plain(
            StatusCode::SERVICE_UNAVAILABLE,
            "too many viewers are waiting for the page\n",
        );
        busy.headers_mut().insert(RETRY_AFTER, HeaderValue::from(2));
        return busy;
    };
    let (readiness, liveness) = zip(monitor.readiness(), monitor.liveness()).await;
    let _rendering = queue.rendering.lock().await;
    let tree = monitor.tree_yielding().await;
    let page = Page {
        tree: &tree,
        readiness: redacted(readiness, show_errors),
        liveness: redacted(liveness, show_errors),
        search,
        found: select::named(&tree, search).await,
        trouble: select::troubled(&tree).await,
        outline: select::outline(&tree).await,
        show_errors,
    };
    let html = HeaderValue::from_static("text/html; charset=utf-8");
    let mut reply = reply(StatusCode::OK, html, page.render().into_string());
    reply
        .headers_mut()
        .insert(CONTENT_SECURITY_POLICY, POLICY.clone());
    reply
}
