//! A pool that counts each note's words. The table is its queue, so a stop loses no job.

use std::time::Duration;

use controls_tokio::{BoxError, Child, Context, RestartPolicy, RunResult, Supervisor};

use crate::database::Database;

const WORKERS: u32 = 4;
const IDLE: Duration = Duration::from_millis(200);

pub(crate) fn pool(database: &Database) -> Result<Supervisor, BoxError> {
    let pool = Supervisor::new(controls_tokio::runtime());
    for share in 0..WORKERS {
        let database = database.clone();
        let worker = Child::new(format!("worker-{share}"), move |cx| {
            count_words(cx, database.clone(), share)
        });
        pool.attach(worker.restart(RestartPolicy::on_failure()))?;
    }
    Ok(pool)
}

async fn count_words(cx: Context, database: Database, share: u32) -> RunResult {
    while !cx.is_cancelled() {
        if let Some((id, text)) = database.uncounted(share, WORKERS).await? {
            let words = text.split_whitespace().count().try_into()?;
            database.set_words(id, words).await?;
            cx.set_detail(format!("counted note {id}"));
        } else {
            cx.until_cancelled(cx.sleep(IDLE)).await;
        }
    }
    Ok(())
}
