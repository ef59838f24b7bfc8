//! `POST /notes` stores its body, and `GET /notes/ID` shows it.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use controls_tokio::BoxError;
use serde_json::{Value, json};

use crate::database::{Database, Note};

pub(crate) fn routes(database: Database) -> Router {
    Router::new()
        .route("/notes", post(add))
        .route("/notes/{id}", get(show))
        .with_state(database)
}

async fn add(
    State(database): State<Database>,
    text: String,
) -> Result<(StatusCode, Json<Value>), StatusCode> {
    let id = database.add(text).await.map_err(internal)?;
    Ok((StatusCode::CREATED, Json(json!({ "id": id }))))
}

async fn show(
    State(database): State<Database>,
    Path(id): Path<i64>,
) -> Result<Json<Note>, StatusCode> {
    let note = database.note(id).await.map_err(internal)?;
    note.map(Json).ok_or(StatusCode::NOT_FOUND)
}

fn internal(error: BoxError) -> StatusCode {
    tracing::error!(%error, "a request failed");
    StatusCode::INTERNAL_SERVER_ERROR
}
