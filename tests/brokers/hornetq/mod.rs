//! HornetQ 2.4 and 2.2, with their own JMS client as producer and consumer.

mod access;
mod audit;
mod fidelity;
mod fixture;
mod locking;
mod reading;
mod targets;

pub use fixture::{HornetQ, HornetQ2_2};

conformance!(conformance, HornetQ);
conformance!(conformance_2_2, HornetQ2_2);

/// Declares each test once for each version.
macro_rules! on_both {
    ($($module:ident::$test:ident,)*) => {
        on_both!(@version on_2_4, false: $($module::$test,)*);
        on_both!(@version on_2_2, true: $($module::$test,)*);
    };
    (@version $name:ident, $is_old:literal: $($module:ident::$test:ident,)*) => {
        mod $name {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs a broker: run scripts/test"]
            async fn $test() {
                super::$module::$test::<$is_old>().await;
            }
        )*}
    };
}

on_both!(
    access::tls_works_and_a_wrong_login_is_named,
    access::a_missing_permission_is_named_and_loses_nothing,
    access::a_cluster_is_read_a_node_at_a_time,
    access::a_listing_never_overfills_the_brokers_buffer,
    audit::the_audit_finds_the_loop_and_its_fix_ends_it_without_a_loss,
    audit::setup_prints_xml_that_works,
    fidelity::every_kind_of_message_replays_as_it_was,
    fidelity::an_edited_map_keeps_its_types,
    fidelity::a_bounce_names_the_queue_that_it_last_died_in,
    fidelity::messages_without_marks_or_ids_are_removed_one_by_one,
    locking::a_second_run_waits_for_a_slow_one,
    reading::the_last_message_is_read_after_large_ones,
    reading::a_paged_dlq_is_read_whole_or_reported_and_drains,
    reading::browsing_a_paged_dlq_hides_nothing_from_its_consumer,
    reading::a_selection_is_removed_from_a_paged_dlq_or_reported,
    reading::a_reader_that_is_killed_costs_no_attempt,
    reading::what_a_consumer_holds_is_reported,
    reading::a_copy_with_the_same_marks_stays,
    targets::a_replay_reaches_one_subscription_of_a_topic,
    targets::a_target_that_drops_is_refused,
    targets::a_target_that_blocks_is_not_overfilled,
    targets::diverts_and_filters_lose_and_copy_nothing,
    targets::a_diverted_copy_never_goes_to_the_queue_that_it_came_from,
    targets::a_target_that_is_replaced_meanwhile_loses_nothing,
    targets::no_canary_passes_where_deaths_leave_no_trace,
);
