//! The outbox table. A row is `new`, then `sent`, or `deferred` to the next start.

use std::path::Path;
use std::sync::{Arc, Mutex};

use controls_tokio::BoxError;
use rusqlite::Connection;

pub(crate) struct Row {
    pub(crate) id: u32,
    pub(crate) body: String,
}

#[derive(Clone)]
pub(crate) struct Table(Arc<Mutex<Connection>>);

impl Table {
    pub(crate) fn create(path: &Path, rows: u32) -> Result<Self, BoxError> {
        let mut connection = Connection::open(path)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL;
             CREATE TABLE outbox (id INTEGER PRIMARY KEY, body TEXT NOT NULL, status TEXT NOT NULL)",
        )?;
        let filling = connection.transaction()?;
        for id in 1..=rows {
            filling.execute("INSERT INTO outbox VALUES (?1, 'invoice', 'new')", [id])?;
        }
        filling.commit()?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub(crate) async fn rows(&self, status: &'static str) -> Result<Vec<Row>, BoxError> {
        self.with(move |connection| {
            connection
                .prepare("SELECT id, body FROM outbox WHERE status = ?1 ORDER BY id")?
                .query_map([status], |row| {
                    Ok(Row {
                        id: row.get(0)?,
                        body: row.get(1)?,
                    })
                })?
                .collect()
        })
        .await
    }

    /// Only a new row can be marked, so a row that was handled twice would be an error.
    pub(crate) async fn mark(self, id: u32, status: &'static str) -> Result<(), BoxError> {
        let update = "UPDATE outbox SET status = ?2 WHERE id = ?1 AND status = 'new'";
        match self
            .with(move |connection| connection.execute(update, (id, status)))
            .await?
        {
            1 => Ok(()),
            _ => Err(format!("row {id} has already been handled").into()),
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, BoxError> {
        let connection = self.0.clone();
        tokio::task::spawn_blocking(move || {
            let connection = connection.lock().map_err(|_| "a query panicked")?;
            Ok(query(&connection)?)
        })
        .await?
    }
}
