//! The tools. Their descriptions, and the comments on their arguments, are what a model reads.

mod arguments;
mod code;
mod commands;
mod definition;
mod files;
mod sandboxes;
mod text;

use std::sync::LazyLock;

pub use self::definition::Tool;

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    vec![
        Tool::of::<sandboxes::Create>(),
        Tool::of::<sandboxes::List>(),
        Tool::of::<sandboxes::SetLifetime>(),
        Tool::of::<sandboxes::Delete>(),
        Tool::of::<commands::RunCommand>(),
        Tool::of::<code::RunCode>(),
        Tool::of::<files::Read>(),
        Tool::of::<files::Write>(),
        Tool::of::<sandboxes::ExposePort>(),
    ]
});
