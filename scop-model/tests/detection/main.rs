//! Detection on functions of the small IR: what each model computes, and when its guard lets it run.

mod author;
mod broken_guards;
mod models;
mod rejections;
