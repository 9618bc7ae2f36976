mod count;
mod meter;
mod queue;
mod rules;
