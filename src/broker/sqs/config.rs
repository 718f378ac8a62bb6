#[derive(Debug)]
pub struct Configuration {}
