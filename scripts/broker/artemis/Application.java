import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.server.cluster.RemoteQueueBinding;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQSession;
import org.apache.activemq.artemis.json.JsonObject;
import org.apache.activemq.artemis.json.JsonObjectBuilder;
import org.apache.activemq.artemis.utils.JsonLoader;

/** A JMS producer and consumer on the Core protocol, and an administrator. */
final class Application {
  private static final int PATIENCE_MS = 60_000;
  private static final int PER_TRANSACTION = 500;

  private final ActiveMQServer server;
  private final int port;
  private volatile Connection plain;
  private volatile Connection compressing;

  Application(ActiveMQServer server, int port) throws JMSException {
    this.server = server;
    this.port = port;
    connectAll();
  }

  private void connectAll() throws JMSException {
    String url = "tcp://127.0.0.1:" + port + "?useTopologyForLoadBalancing=false";
    plain = connect(url);
    compressing = connect(url + "&compressLargeMessage=true");
  }

  private static Connection connect(String url) throws JMSException {
    var connection = new ActiveMQConnectionFactory(url).createConnection(TestBroker.USER, TestBroker.PASSWORD);
    connection.start();
    return connection;
  }

  final class Call implements AutoCloseable {
    private Session session;
    private SlowConsumer slow;

    void answer(JsonObject request, JsonObjectBuilder reply) throws Exception {
      var control = server.getActiveMQServerControl();
      String name = request.getString("name", "");
      int count = request.getInt("count", 0);
      switch (request.getString("op")) {
        case "create" -> server.createQueue(
            QueueConfiguration.fromJSON(request.getJsonObject("queue").toString()).setAutoCreateAddress(true));
        case "destroy" -> control.destroyQueue(name, true, true);
        case "configure" -> control.addAddressSettings(name, request.getJsonObject("settings").toString());
        case "divert" -> control.createDivert(
            name + ".divert", name + ".divert", name, request.getString("to"),
            request.getBoolean("exclusive", true), null, null);
        case "settings" -> reply.add("json", control.getAddressSettingsAsJSON(name));
        case "count" -> count(name, reply);
        case "names" -> names(reply);
        case "send" -> send(name, request);
        case "fail" -> take(name, count, () -> session.rollback());
        case "discard" -> take(name, count, () -> session.commit());
        case "hold" -> next(consumer(name));
        case "consume" -> consume(name, count, reply);
        case "keep-failing" -> consumer(name).setMessageListener(message -> quietly(session::rollback));
        case "keep-accepting" -> consumer(name, request.getString("selector", null))
            .setMessageListener(message -> quietly(session::commit));
        case "keep-holding" -> consumer(name, request.getString("selector", null)).setMessageListener(message -> {});
        case "keep-failing-late" -> slow = new SlowConsumer(plain, qualified(name), request.getInt("delay"));
        case "deliver-scheduled" -> server.locateQueue(name).deliverScheduledMessages();
        case "pause" -> server.locateQueue(name).pause();
        case "resume" -> server.locateQueue(name).resume();
        case "remote-consumers" -> remoteConsumers(name, reply);
        case "stop" -> server.stop();
        case "start" -> {
          server.start();
          connectAll();
        }
        // Only the cluster's class path has the OpenWire client.
        case "openwire" -> reply.add("id", (String) Class.forName("OpenWire")
            .getMethod("sendAndFail", int.class, String.class).invoke(null, port, name));
        default -> throw new IllegalArgumentException("unknown op");
      }
    }

    private void count(String name, JsonObjectBuilder reply) {
      var queue = server.locateQueue(name);
      reply.add("exists", queue != null);
      if (queue != null) {
        queue.flushExecutor();
        reply.add("messages", queue.getMessageCount()).add("delivering", queue.getDeliveringCount());
        reply.add("added", queue.getMessagesAdded()).add("paging", queue.getPagingStore().isPaging());
      }
    }

    /** Lists, for each other node that has the queue, how many consumers this node knows it to have. */
    private void remoteConsumers(String name, JsonObjectBuilder reply) throws Exception {
      var counts = JsonLoader.createArrayBuilder();
      var address = server.locateQueue(name).getAddress();
      for (var binding : server.getPostOffice().getBindingsForAddress(address).getBindings()) {
        if (binding instanceof RemoteQueueBinding remote && remote.getRoutingName().toString().equals(name)) {
          counts.add(remote.consumerCount());
        }
      }
      reply.add("counts", counts);
    }

    private void names(JsonObjectBuilder reply) {
      var control = server.getActiveMQServerControl();
      var names = JsonLoader.createArrayBuilder();
      List.of(control.getAddressNames()).forEach(names::add);
      List.of(control.getQueueNames()).forEach(names::add);
      reply.add("names", names);
    }

    private void send(String name, JsonObject request) throws Exception {
      session = (request.getBoolean("compress", false) ? compressing : plain).createSession(Session.SESSION_TRANSACTED);
      var producer = session.createProducer(
          request.getBoolean("topic", false) ? session.createTopic(name) : session.createQueue(name));
      var specs = request.getJsonArray("messages");
      int sent = 0;
      for (int i = 0; i < specs.size(); i++) {
        JsonObject spec = specs.getJsonObject(i);
        producer.setPriority(spec.getInt("priority", 4));
        producer.setTimeToLive(spec.getInt("ttl", 0));
        producer.setDeliveryDelay(spec.getInt("delay", 0));
        producer.setDisableMessageID(spec.getBoolean("anonymous", false));
        for (int copy = 0; copy < spec.getInt("copies", 1); copy++) {
          if (spec.getString("kind", "").equals("raw")) {
            sendUntyped(name, spec);
          } else {
            producer.send(Messages.build(session, spec, copy));
          }
          if (++sent % PER_TRANSACTION == 0) {
            session.commit();
          }
        }
      }
      if (request.getBoolean("hesitate", false)) {
        loadPagesBeforeCommit(server.locateQueue(name));
      }
      session.commit();
      settle(name);
    }

    /** The queue then keeps a list of those that it has passed over, as it does by chance on a busy broker. */
    private void loadPagesBeforeCommit(Queue queue) throws Exception {
      for (int round = 0; round < 5; round++) {
        Thread.sleep(200);
        queue.resume();
        queue.flushExecutor();
      }
    }

    /** A queue counts a message a moment after the broker has confirmed it. */
    @SuppressWarnings("removal") // The oldest supported version has no SimpleString.of.
    private void settle(String address) throws Exception {
      server.getPostOffice().listQueuesForAddress(new SimpleString(address)).forEach(Queue::flushExecutor);
    }

    private void sendUntyped(String address, JsonObject spec) throws Exception {
      var core = ((ActiveMQSession) session).getCoreSession();
      var message = core.createMessage(true);
      message.getBodyBuffer().writeBytes(Messages.bytes(spec));
      core.createProducer(address).send(message);
    }

    private MessageConsumer consumer(String name) throws JMSException {
      return consumer(name, null);
    }

    private MessageConsumer consumer(String name, String selector) throws JMSException {
      session = plain.createSession(Session.SESSION_TRANSACTED);
      return session.createConsumer(session.createQueue(qualified(name)), selector);
    }

    private String qualified(String name) {
      return server.locateQueue(name).getAddress() + "::" + name;
    }

    private Message next(MessageConsumer consumer) throws JMSException {
      Message message = consumer.receive(PATIENCE_MS);
      if (message == null) {
        throw new IllegalStateException("no message came");
      }
      return message;
    }

    private void take(String name, int count, Settlement settlement) throws JMSException {
      var consumer = consumer(name);
      for (int taken = 1; taken <= count; taken++) {
        next(consumer);
        if (taken % PER_TRANSACTION == 0 || taken == count) {
          settlement.settle();
        }
      }
      session.close();
    }

    private void consume(String name, int atLeast, JsonObjectBuilder reply) throws Exception {
      var consumer = consumer(name);
      var seen = JsonLoader.createArrayBuilder();
      Message message;
      for (int taken = 1; (message = taken <= atLeast ? next(consumer) : consumer.receiveNoWait()) != null; taken++) {
        seen.add(Messages.describe(message));
        if (taken % PER_TRANSACTION == 0) {
          session.commit();
        }
      }
      session.commit();
      session.close();
      reply.add("messages", seen);
    }

    private void quietly(Settlement settlement) {
      try {
        settlement.settle();
      } catch (JMSException closing) {
        // Closing the session rolls back what is left.
      }
    }

    @Override
    public void close() throws JMSException {
      if (slow != null) {
        slow.close();
      }
      if (session != null) {
        session.close();
      }
    }
  }

  private interface Settlement {
    void settle() throws JMSException;
  }
}
