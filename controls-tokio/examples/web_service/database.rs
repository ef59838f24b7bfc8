//! The notes, in SQLite.

use std::path::Path;
use std::sync::Arc;

use controls_tokio::{BoxError, RunResult};
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use tokio::sync::Mutex;

#[derive(Serialize)]
pub(crate) struct Note {
    id: i64,
    text: String,
    /// `None` until a worker has counted them.
    words: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, BoxError> {
        let connection = Connection::open(path)
            .map_err(|error| format!("cannot open {}: {error}", path.display()))?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// SQLite blocks, so it is kept off the executor's threads.
    async fn call<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, BoxError> {
        let connection = self.0.clone().lock_owned().await;
        Ok(tokio::task::spawn_blocking(move || query(&connection)).await??)
    }

    async fn script(&self, sql: &'static str) -> RunResult {
        self.call(|db| db.execute_batch(sql)).await
    }

    pub(crate) async fn migrate(self) -> RunResult {
        self.script(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL, words INTEGER);
             CREATE INDEX IF NOT EXISTS uncounted ON notes (id) WHERE words IS NULL;",
        )
        .await
    }

    pub(crate) async fn ping(&self) -> RunResult {
        self.script("SELECT id FROM notes LIMIT 0").await
    }

    /// Moves the write-ahead log into the main file, which can then be copied alone.
    pub(crate) async fn checkpoint(&self) -> RunResult {
        self.script("PRAGMA wal_checkpoint(TRUNCATE)").await
    }

    /// Returns the note's id once it has been committed.
    pub(crate) async fn add(&self, text: String) -> Result<i64, BoxError> {
        self.call(|db| {
            db.execute("INSERT INTO notes (text) VALUES (?1)", [text])?;
            Ok(db.last_insert_rowid())
        })
        .await
    }

    pub(crate) async fn note(&self, id: i64) -> Result<Option<Note>, BoxError> {
        self.call(move |db| {
            let sql = "SELECT text, words FROM notes WHERE id = ?1";
            let row = db.query_row(sql, [id], |row| row.try_into()).optional()?;
            Ok(row.map(|(text, words)| Note { id, text, words }))
        })
        .await
    }

    /// The oldest uncounted note in one of `shares` equal shares of the ids.
    pub(crate) async fn uncounted(
        &self,
        share: u32,
        shares: u32,
    ) -> Result<Option<(i64, String)>, BoxError> {
        self.call(move |db| {
            let sql = "SELECT id, text FROM notes WHERE words IS NULL AND id % ?1 = ?2 ORDER BY id";
            db.query_row(sql, [shares, share], |row| row.try_into())
                .optional()
        })
        .await
    }

    pub(crate) async fn set_words(&self, id: i64, words: i64) -> RunResult {
        let sql = "UPDATE notes SET words = ?1 WHERE id = ?2";
        self.call(move |db| db.execute(sql, [words, id]).map(drop))
            .await
    }
}
