// GLib before 2.76 carves small objects from slabs. `forgetful` drops its arrays, while `tidy`
// frees its own and only happens to refill the slabs.
#include <stddef.h>

// From glib.h, so that this file needs only the library.
void *g_ptr_array_new_with_free_func(void (*release)(void *));
void g_ptr_array_add(void *array, void *item);
void **g_ptr_array_free(void *array, int frees_items);
char *g_strdup_printf(const char *format, ...);
void g_free(void *block);

__attribute__((noinline)) static void *listing(int row) {
    void *rows = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(rows, g_strdup_printf("row %d", row));
    return rows;
}

__attribute__((noinline)) static void tidy(int row) {
    g_ptr_array_free(listing(row), 1);
}

__attribute__((noinline)) static void forgetful(int row) {
    void *volatile rows = listing(row);
    (void)rows;
}

int main(void) {
    for (int row = 0; row < 100000; row++) {
        tidy(row);
        if (row % 10 == 0)
            forgetful(row);
    }
    return 0;
}
