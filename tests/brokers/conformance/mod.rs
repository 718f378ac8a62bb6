//! The promises, tested once for every adapter.

/// Declares the whole suite for one [`Fixture`](crate::fixture::Fixture), as module `$name`.
macro_rules! conformance {
    ($name:ident, $fixture:ty) => {
        mod $name {
            use super::*;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs a broker: run scripts/test"]
            async fn the_fixture_makes_dead_letters() {
                use $crate::fixture::{Fixture, Message};
                let fixture = <$fixture as Fixture>::new().await;
                fixture.kill(&[Message::new("a")]).await;
                assert_eq!(fixture.depth().await, 1);
            }
        }
    };
}
