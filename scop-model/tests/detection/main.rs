//! Detection on functions of the small IR: what each model computes, and when its guard lets it run.

mod author;
mod models;
mod rejections;
