import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;

/**
 * {@code java OnLoopback MAIN ARGUMENTS} runs MAIN with its servers on loopback.
 *
 * <p>Beam gives its gRPC servers a port alone, whatever host it was told, and Java then takes its
 * "any local address". This replaces that address. With no MAIN, it only checks that it can.
 */
public final class OnLoopback {
  public static void main(String[] arguments) throws Exception {
    Object addresses = field(InetAddress.class, "impl").get(null);
    field(addresses.getClass(), "anyLocalAddress").set(addresses, InetAddress.getLoopbackAddress());
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress()) {
      throw new IllegalStateException("this Java keeps the address elsewhere");
    }
    if (arguments.length > 0) {
      Object rest = Arrays.copyOfRange(arguments, 1, arguments.length);
      Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, rest);
    }
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
