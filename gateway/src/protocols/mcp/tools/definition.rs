//! What makes a type a tool: it is the arguments, and knows how to carry itself out.

use std::sync::Arc;

use futures::future::BoxFuture;
use rmcp::model::{self, CallToolResult, JsonObject, ToolAnnotations};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    proxy::ApiError,
    service::{Call, Error, Operation, Service},
};

pub trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const TITLE: &'static str;
    const DESCRIPTION: &'static str;
    const EFFECT: Effect;
    /// Whether it can reach, or be reached from, more than the namespace's sandboxes.
    const IS_OPEN_WORLD: bool = false;
    /// Its name in the audit log and in metrics.
    const OPERATION: Operation;

    fn run(self, service: &Service, call: &Call) -> impl Future<Output = Result<CallToolResult, Error>> + Send;
}

/// The worst that a tool can do. Clients decide by this whether to ask their user first.
pub enum Effect {
    Reads,
    Adds { is_idempotent: bool },
    Destroys { is_idempotent: bool },
}

type Run = fn(Arc<Service>, Call, JsonObject) -> BoxFuture<'static, Result<CallToolResult, ApiError>>;

pub struct Tool {
    pub definition: model::Tool,
    pub operation: Operation,
    pub run: Run,
}

impl Tool {
    pub fn of<A: Arguments>() -> Self {
        let (is_read_only, is_destructive, is_idempotent) = match A::EFFECT {
            Effect::Reads => (true, false, true),
            Effect::Adds { is_idempotent } => (false, false, is_idempotent),
            Effect::Destroys { is_idempotent } => (false, true, is_idempotent),
        };
        let annotations = ToolAnnotations::new().read_only(is_read_only).destructive(is_destructive);
        let annotations = annotations.idempotent(is_idempotent).open_world(A::IS_OPEN_WORLD);
        let definition =
            model::Tool::new(A::NAME, A::DESCRIPTION, schema::<A>()).with_title(A::TITLE).annotate(annotations);
        Self { definition, operation: A::OPERATION, run: run::<A> }
    }
}

fn run<A: Arguments>(
    service: Arc<Service>,
    call: Call,
    arguments: JsonObject,
) -> BoxFuture<'static, Result<CallToolResult, ApiError>> {
    Box::pin(async move {
        let arguments: A = serde_path_to_error::deserialize(Value::Object(arguments))
            .map_err(|error| Error::Invalid(format!("The arguments are not valid: {error}")))?;
        Ok(arguments.run(&service, &call).await?)
    })
}

/// The plainest form of the schema. Some models' APIs refuse references, lists of types and formats that they do not know.
fn schema<A: JsonSchema>() -> JsonObject {
    let simplify = |schema: &mut Schema| {
        schema.remove("format");
        if let Some(types) = schema.get_mut("type")
            && let Some(first) = types.get(0).cloned()
        {
            *types = first;
        }
        if let Some(Value::Array(choices)) = schema.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = description.replace('\n', " ");
        }
    };
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<A>();
    let mut object = std::mem::take(schema.ensure_object());
    object.remove("title");
    object.entry("properties").or_insert_with(|| JsonObject::new().into());
    object
}
