import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;
import org.apache.activemq.artemis.utils.JsonLoader;

/** Runs the broker, and serves {@link Application}: one JSON request and reply per connection. */
public final class TestBroker {
  static final String USER = "dlqctl";
  static final String PASSWORD = "dlqctl-secret";

  public static void main(String[] args) throws Exception {
    var users = new SecurityConfiguration();
    users.addUser(USER, PASSWORD);
    users.addRole(USER, "operator");
    users.addUser("application", PASSWORD);
    users.addRole("application", "application");
    var broker = new EmbeddedActiveMQ();
    broker.setConfigResourcePath(Path.of(args[0]).toUri().toString());
    broker.setSecurityManager(new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users));
    broker.start();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(broker)));

    var application = new Application(broker.getActiveMQServer(), Integer.getInteger("port"));
    var loopback = InetAddress.getByName("127.0.0.1");
    try (var listener = new ServerSocket(Integer.getInteger("application.port"), 200, loopback)) {
      while (true) {
        Socket client = listener.accept();
        new Thread(() -> serve(application, client)).start();
      }
    }
  }

  private static void stop(EmbeddedActiveMQ broker) {
    try {
      broker.stop();
    } catch (Exception error) {
      error.printStackTrace();
    }
  }

  /** The request's JMS session, and so any consumer it started, lasts until the client hangs up. */
  private static void serve(Application application, Socket client) {
    try (client; var call = application.new Call()) {
      var lines = new BufferedReader(new InputStreamReader(client.getInputStream(), StandardCharsets.UTF_8));
      String line = lines.readLine();
      if (line == null) {
        return;
      }
      var reply = JsonLoader.createObjectBuilder();
      try {
        call.answer(JsonLoader.readObject(new StringReader(line)), reply);
      } catch (Exception error) {
        reply.add("error", error.toString());
      }
      client.getOutputStream().write((reply.build() + "\n").getBytes(StandardCharsets.UTF_8));
      lines.readLine();
    } catch (Exception error) {
      error.printStackTrace();
    }
  }
}
