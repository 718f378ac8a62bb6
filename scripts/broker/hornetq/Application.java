import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.hornetq.api.core.HornetQException;
import org.hornetq.api.core.SimpleString;
import org.hornetq.core.postoffice.PostOffice;
import org.hornetq.core.server.HornetQServer;
import org.hornetq.core.server.Queue;
import org.hornetq.core.transaction.Transaction;
import org.hornetq.core.transaction.impl.TransactionImpl;
import org.hornetq.jms.client.HornetQDestination;
import org.hornetq.jms.client.HornetQQueue;
import org.hornetq.jms.client.HornetQSession;
import org.hornetq.utils.json.JSONArray;
import org.hornetq.utils.json.JSONObject;

/** A JMS producer and consumer, and an administrator. Queues have their core names. */
final class Application implements AutoCloseable {
  private static final int PATIENCE_MS = 60_000;
  private static final int PER_TRANSACTION = 500;
  private static final int MOMENT_MS = 100;

  private final HornetQServer server;
  private final int port;
  private final Deque<AutoCloseable> running = new ArrayDeque<>();

  interface Action {
    void run() throws Exception;
  }

  Application(HornetQServer server, int port) {
    this.server = server;
    this.port = port;
  }

  Object answer(JSONObject request) throws Exception {
    var control = server.getHornetQServerControl();
    String name = request.optString("name");
    int count = request.optInt("count");
    switch (request.getString("op")) {
      case "create" -> control.createQueue(request.optString("address", name), name, request.optString("filter", null), true);
      case "destroy" -> control.destroyQueue(name);
      case "configure" -> configure(request.getString("xml"));
      case "unconfigure" -> server.getAddressSettingsRepository().removeMatch(name);
      case "divert" -> control.createDivert(
          name + ".divert", name + ".divert", name, request.getString("to"), request.getBoolean("exclusive"), null, null);
      case "move" -> queue(name).moveReferences(null, new SimpleString(request.getString("to")));
      case "send" -> send(name, request);
      case "fail" -> take(name, count, false);
      case "discard" -> take(name, count, true);
      case "keep-failing" -> listen(name, Session::rollback);
      case "keep-accepting" -> listen(name, Session::commit);
      case "keep-holding" -> listen(name, session -> {});
      case "keep-failing-late" -> failLate(name, request.getInt("delay"));
      case "haunt" -> haunt(new SimpleString(name));
      case "cluster" -> cluster(request.getInt("port"));
      case "stop" -> close();
      case "names" -> {
        return new JSONArray(List.of(control.getQueueNames()));
      }
      case "counts" -> {
        return counts(queue(name));
      }
      case "consume" -> {
        return consume(name, count);
      }
      default -> throw new IllegalArgumentException("unknown op");
    }
    return JSONObject.NULL;
  }

  private Queue queue(String name) throws Exception {
    return server.locateQueue(new SimpleString(name));
  }

  /** Reads address-setting elements with the broker's own parser. Each replaces the entry of its match. */
  private void configure(String xml) throws Exception {
    String file = "<configuration xmlns='urn:hornetq'><address-settings>" + xml + "</address-settings></configuration>";
    TestBroker.parse(file).getAddressesSettings().forEach(server.getAddressSettingsRepository()::addMatch);
  }

  private JSONObject counts(Queue queue) throws Exception {
    var store = server.getPagingManager().getPageStore(queue.getAddress());
    return new JSONObject().put("messages", queue.getMessageCount()).put("added", queue.getMessagesAdded())
        .put("delivering", queue.getDeliveringCount()).put("scheduled", queue.getScheduledCount())
        .put("pages", store.isPaging() ? store.getNumberOfPages() : 0).put("bytes", store.getAddressSize());
  }

  /** Starts two more brokers, on this port and ten above, which find each other without multicast. */
  private void cluster(int first) throws Exception {
    String connector = "<connector name='%s'><factory-class>org.hornetq.core.remoting.impl.netty.NettyConnectorFactory"
        + "</factory-class><param key='host' value='127.0.0.1'/><param key='port' value='%d'/></connector>";
    for (int own : List.of(first, first + 10)) {
      var node = TestBroker.start(own, "<clustered>true</clustered><connectors>" + connector.formatted("own", own)
          + connector.formatted("other", own == first ? first + 10 : first) + "</connectors><cluster-connections>"
          + "<cluster-connection name='shop'><address>jms</address><connector-ref>own</connector-ref><static-connectors>"
          + "<connector-ref>other</connector-ref></static-connectors></cluster-connection></cluster-connections>");
      running.push(node::stop);
    }
  }

  private Connection connect(boolean compress) throws JMSException {
    var factory = TestBroker.factory(port);
    factory.setCompressLargeMessage(compress);
    var connection = factory.createConnection(TestBroker.USER, TestBroker.PASSWORD);
    running.push(factory::close);
    running.push(connection::close);
    connection.start();
    return connection;
  }

  private static Session transacted(Connection connection) throws JMSException {
    return connection.createSession(true, Session.SESSION_TRANSACTED);
  }

  /**
   * Consumes any queue by its core name, also a subscription's. JMS insists on an address of that
   * name, so a temporary queue provides one meanwhile.
   */
  private static MessageConsumer consumer(Session session, String name) throws Exception {
    var core = ((HornetQSession) session).getCoreSession();
    var queue = new HornetQQueue(name, name) {};
    if (name.startsWith("jms.queue.")) {
      return session.createConsumer(queue);
    }
    String alias = UUID.randomUUID().toString();
    core.createTemporaryQueue(name, alias);
    try {
      return session.createConsumer(queue);
    } finally {
      core.deleteQueue(alias);
    }
  }

  private void send(String address, JSONObject request) throws Exception {
    var session = transacted(connect(request.optBoolean("compress")));
    var producer = session.createProducer(HornetQDestination.fromAddress(address));
    var specs = request.getJSONArray("messages");
    int sent = 0;
    for (int i = 0; i < specs.length(); i++) {
      JSONObject spec = specs.getJSONObject(i);
      producer.setPriority(spec.optInt("priority", 4));
      producer.setTimeToLive(spec.optInt("ttl"));
      producer.setDisableMessageID(spec.optBoolean("anonymous"));
      for (int copy = 0; copy < spec.optInt("copies", 1); copy++) {
        producer.send(Messages.build(session, spec, copy));
        if (++sent % PER_TRANSACTION == 0) {
          session.commit();
        }
      }
    }
    session.commit();
  }

  /** Asks for a queue while one of its name is being deleted. 2.2 has no such deletion. */
  private void haunt(SimpleString name) throws Exception {
    server.createQueue(name, name, null, false, true);
    var deletion = new TransactionImpl(server.getStorageManager());
    PostOffice.class.getMethod("removeBinding", SimpleString.class, Transaction.class).invoke(server.getPostOffice(), name, deletion);
    try {
      server.createQueue(name, name, null, false, true);
    } catch (HornetQException refused) {
      deletion.commit();
      return;
    }
    throw new IllegalStateException("the broker did not refuse");
  }

  private static Message next(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(PATIENCE_MS);
    if (message == null) {
      throw new IllegalStateException("no message came");
    }
    return message;
  }

  private void take(String name, int count, boolean accept) throws Exception {
    var session = transacted(connect(false));
    var consumer = consumer(session, name);
    for (int taken = 1; taken <= count; taken++) {
      // A large message is only delivered once it has been read.
      Messages.describe(next(consumer));
      if (taken % PER_TRANSACTION == 0 || taken == count) {
        Action settle = accept ? session::commit : session::rollback;
        settle.run();
      }
    }
  }

  private JSONArray consume(String name, int atLeast) throws Exception {
    var session = transacted(connect(false));
    var consumer = consumer(session, name);
    var seen = new JSONArray();
    for (Message message; (message = seen.length() < atLeast ? next(consumer) : consumer.receiveNoWait()) != null; ) {
      seen.put(Messages.describe(message));
    }
    session.commit();
    return seen;
  }

  private interface Settlement {
    void settle(Session session) throws JMSException;
  }

  private void listen(String name, Settlement settlement) throws Exception {
    var session = transacted(connect(false));
    consumer(session, name).setMessageListener(message -> quietly(() -> settlement.settle(session)));
  }

  /** A rollback covers a whole session, so the messages of each moment get a session of their own. */
  private void failLate(String name, int delayMs) throws Exception {
    var connection = connect(false);
    var first = transacted(connection);
    var firstConsumer = consumer(first, name);
    new Thread(() -> quietly(() -> {
      var session = first;
      var consumer = firstConsumer;
      while (true) {
        if (consumer.receive(MOMENT_MS) == null) {
          continue;
        }
        while (consumer.receive(MOMENT_MS) != null) {}
        var holding = session;
        var previous = consumer;
        session = transacted(connection);
        consumer = consumer(session, name);
        previous.close();
        CompletableFuture.delayedExecutor(delayMs, TimeUnit.MILLISECONDS).execute(() -> quietly(holding::rollback));
      }
    })).start();
  }

  /** For work that fails once its connection is closed. */
  static void quietly(Action action) {
    try {
      action.run();
    } catch (Exception closing) {
      // Closing a session rolls back what is left.
    }
  }

  @Override
  public void close() throws Exception {
    while (!running.isEmpty()) {
      running.pop().close();
    }
  }
}
