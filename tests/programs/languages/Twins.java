import java.lang.reflect.Field;
import sun.misc.Unsafe;

// Two like methods, of which only `leaky` keeps its block. The argument is the number of rounds.
public class Twins {
    static Unsafe unsafe;

    static void leaky() {
        unsafe.allocateMemory(20001);
    }

    static void healthy() {
        unsafe.freeMemory(unsafe.allocateMemory(20001));
    }

    static void serve(int rounds) {
        for (int i = 0; i < rounds; i++) {
            leaky();
            healthy();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        serve(Integer.parseInt(arguments[0]));
    }
}
