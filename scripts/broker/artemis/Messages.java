import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.zip.CRC32;
import org.apache.activemq.artemis.jms.client.ActiveMQMessage;
import org.apache.activemq.artemis.json.JsonObject;
import org.apache.activemq.artemis.json.JsonObjectBuilder;
import org.apache.activemq.artemis.utils.JsonLoader;

/** JMS messages of every type, from and to JSON. */
final class Messages {
  private static final List<Object> TYPED = List.of(true, (byte) -1, (short) 2, 3, 4L, 5.5f, 6.25, "seven");

  /** The same bytes every time, which compress to about three quarters. */
  static byte[] bytes(JsonObject spec) {
    var random = new Random(1);
    byte[] bytes = new byte[spec.getInt("size", 0)];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (100 + random.nextInt(64));
    }
    return bytes;
  }

  /** In a text, {n} stands for the number of the copy. */
  static Message build(Session session, JsonObject spec, int copy) throws JMSException {
    String text = spec.getString("body", "").replace("{n}", Integer.toString(copy));
    Message message = switch (spec.getString("kind", "text")) {
      case "text" -> session.createTextMessage(text + " ".repeat(Math.max(0, spec.getInt("size", 0) - text.length())));
      case "half-surrogate" -> session.createTextMessage("cut \ud83d");
      case "object" -> session.createObjectMessage(new ArrayList<>(TYPED));
      case "bytes" -> {
        var bytes = session.createBytesMessage();
        bytes.writeBytes(bytes(spec));
        yield bytes;
      }
      case "map" -> {
        var map = session.createMapMessage();
        for (Object value : TYPED) {
          map.setObject(value.getClass().getSimpleName(), value);
        }
        map.setChar("Character", '\u00e9');
        map.setBytes("bytes", new byte[] {0, -1});
        yield map;
      }
      case "stream" -> {
        var stream = session.createStreamMessage();
        for (Object value : TYPED) {
          stream.writeObject(value);
        }
        // Artemis has an encoding for each of these lengths.
        for (int copies : new int[] {1, 10, 2000}) {
          stream.writeString("\u00e9\u20ac\ud83d\ude00".repeat(copies));
        }
        stream.writeString(null);
        stream.writeBytes(new byte[] {0, -1});
        yield stream;
      }
      default -> session.createMessage();
    };
    if (spec.containsKey("headers")) {
      JsonObject headers = spec.getJsonObject("headers");
      for (String name : headers.keySet()) {
        // The Core message takes names that are no Java identifiers, too.
        ((ActiveMQMessage) message).getCoreMessage().putStringProperty(name, headers.getString(name));
      }
    }
    if (spec.getBoolean("typed", false)) {
      for (Object value : TYPED) {
        message.setObjectProperty("a" + value.getClass().getSimpleName(), value);
      }
      message.setJMSCorrelationID("order-7");
      message.setJMSType("Order");
      message.setJMSReplyTo(session.createQueue("replies"));
      message.setStringProperty("JMSXGroupID", "customer-1");
    }
    return message;
  }

  @SuppressWarnings("unchecked")
  static JsonObjectBuilder describe(Message message) throws JMSException {
    var texts = JsonLoader.createObjectBuilder();
    var others = JsonLoader.createObjectBuilder();
    for (Object key : Collections.list(message.getPropertyNames())) {
      Object value = message.getObjectProperty((String) key);
      if (value instanceof String text) {
        texts.add((String) key, text);
      } else {
        others.add((String) key, typed(value));
      }
    }
    return JsonLoader.createObjectBuilder()
        .add("kind", message.getClass().getSimpleName())
        .add("id", String.valueOf(message.getJMSMessageID()))
        .add("body", body(message))
        .add("headers", texts)
        .add("typed", others)
        .add("jms", Arrays.asList(message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(),
            message.getJMSPriority(), message.getJMSDeliveryMode()).toString());
  }

  @SuppressWarnings("unchecked")
  private static String body(Message message) throws JMSException {
    if (message instanceof TextMessage text) {
      return String.valueOf(text.getText());
    } else if (message instanceof BytesMessage bytes) {
      byte[] all = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(all);
      return typed(all);
    } else if (message instanceof ObjectMessage object) {
      return typed(object.getObject());
    } else if (message instanceof MapMessage map) {
      var entries = new TreeMap<Object, String>();
      for (Object key : Collections.list(map.getMapNames())) {
        entries.put(key, typed(map.getObject((String) key)));
      }
      return entries.toString();
    } else if (message instanceof StreamMessage stream) {
      var items = new ArrayList<String>();
      try {
        while (true) {
          items.add(typed(stream.readObject()));
        }
      } catch (MessageEOFException end) {
        return items.toString();
      }
    }
    return "";
  }

  private static String typed(Object value) {
    if (value instanceof byte[] bytes) {
      var crc = new CRC32();
      crc.update(bytes);
      return bytes.length + " bytes, CRC " + crc.getValue();
    }
    return value == null ? "null" : value.getClass().getSimpleName() + " " + value;
  }
}
