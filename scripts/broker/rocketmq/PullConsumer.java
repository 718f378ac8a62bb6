import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;

/** A member that subscribes to its topic alone, and so never reads the retry topic. */
final class PullConsumer extends Consumer {
    private final DefaultLitePullConsumer client;

    PullConsumer(Cluster cluster, Request settings) throws Exception {
        super(cluster, settings);
        client = new DefaultLitePullConsumer(settings.group, cluster.credentials);
        cluster.configure(client);
        client.subscribe(settings.topic, "*");
        client.start();
        Cluster.await("its queues", () -> !client.assignment().isEmpty());
    }

    @Override
    void stop() {
        client.shutdown();
    }
}
