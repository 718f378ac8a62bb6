import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Reads a DLQ with Apache's client and sends each message to the group's retry topic, waiting for
 * each result. Usage: NAME_SERVER GROUP COUNT
 */
public final class SerialSender {
    public static void main(String[] args) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer(args[1]);
        producer.setNamesrvAddr(args[0]);
        producer.start();
        DefaultLitePullConsumer reader = new DefaultLitePullConsumer("SELF_TEST_C_GROUP");
        reader.setNamesrvAddr(args[0]);
        reader.setAutoCommit(false);
        reader.setPullBatchSize(32);
        reader.setConsumeFromWhere(org.apache.rocketmq.common.consumer.ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        reader.start();
        List<MessageQueue> queues = List.copyOf(reader.fetchMessageQueues("%DLQ%" + args[1]));
        reader.assign(queues);
        for (MessageQueue queue : queues) {
            reader.seekToBegin(queue);
        }
        for (int left = Integer.parseInt(args[2]); left > 0; ) {
            for (MessageExt dead : reader.poll()) {
                Message copy = new Message("%RETRY%" + args[1], dead.getBody());
                MessageAccessor.setProperties(copy, dead.getProperties());
                producer.send(copy);
                left--;
            }
        }
        System.exit(0);
    }
}
