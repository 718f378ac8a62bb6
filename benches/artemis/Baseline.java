import jakarta.jms.Message;
import jakarta.jms.Session;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * What an operator would write in JMS.
 *
 * <p>Arguments: URL USER PASSWORD DLQ COUNT, and to redrive, TARGET MESSAGES_PER_COMMIT.
 */
public final class Baseline {
  public static void main(String[] args) throws Exception {
    int count = Integer.parseInt(args[4]);
    try (var factory = new ActiveMQConnectionFactory(args[0]);
        var connection = factory.createConnection(args[1], args[2])) {
      connection.start();
      Session session = connection.createSession(Session.SESSION_TRANSACTED);
      if (args.length > 5) {
        redrive(session, args[3], count, args[5], Integer.parseInt(args[6]));
      } else {
        browse(session, args[3], count);
      }
    }
  }

  private static void redrive(Session session, String dlq, int count, String target, int perCommit)
      throws Exception {
    var consumer = session.createConsumer(session.createQueue(dlq));
    var producer = session.createProducer(session.createQueue(target));
    for (int moved = 1; moved <= count; moved++) {
      producer.send(consumer.receive(60_000));
      if (moved % perCommit == 0 || moved == count) {
        session.commit();
      }
    }
  }

  private static void browse(Session session, String dlq, int count) throws Exception {
    var messages = session.createBrowser(session.createQueue(dlq)).getEnumeration();
    int seen = 0;
    while (messages.hasMoreElements()) {
      var message = (Message) messages.nextElement();
      System.out.println(message.getJMSMessageID() + " " + message.getBody(String.class).length());
      seen++;
    }
    if (seen != count) {
      throw new IllegalStateException("browsed " + seen + " of " + count);
    }
  }
}
