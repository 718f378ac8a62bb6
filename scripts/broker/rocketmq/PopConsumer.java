import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.PopCallback;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;

/** Pops straight from a broker that has no proxy in front of it, whenever it is drained. */
final class PopConsumer extends Consumer {
    PopConsumer(Cluster cluster, Request settings) throws Exception {
        super(cluster, settings);
        catchUp();
    }

    @Override
    void catchUp() throws Exception {
        cluster.settle();
        // Each pop picks one of the two retry topics at random.
        for (int round = 0; round < 40; round++) {
            PopResult popped = pop(settings.brokers.get(0));
            if (popped.getMsgFoundList() != null) {
                popped.getMsgFoundList().forEach(this::saw);
            }
        }
    }

    private PopResult pop(String broker) throws Exception {
        PopMessageRequestHeader header = new PopMessageRequestHeader();
        header.setConsumerGroup(settings.group);
        header.setTopic(settings.topic);
        header.setQueueId(-1);
        header.setMaxMsgNums(32);
        header.setInvisibleTime(3_600_000);
        header.setBornTime(System.currentTimeMillis() + Cluster.TIMEOUT);
        header.setInitMode(1);
        CompletableFuture<PopResult> result = new CompletableFuture<>();
        cluster.api.popMessageAsync(broker, cluster.addresses().get(broker), header, Cluster.TIMEOUT, new PopCallback() {
            @Override
            public void onSuccess(PopResult popped) {
                result.complete(popped);
            }

            @Override
            public void onException(Throwable error) {
                result.completeExceptionally(error);
            }
        });
        return result.get();
    }

    @Override
    void stop() {}
}
