// A toy shop whose checkout is slow for a few customers. Sleeps stand for the other services that
// it waits for. docs/guides/find-what-is-slow.md finds the cause.
//
//     cc -g -Ipreload examples/shop.c -o shop
#include <spantrace.h>
#include <stdio.h>
#include <unistd.h>

enum { CUSTOMERS = 200, ROUND_TRIP_US = 500, ROW_US = 10, PAYMENT_US = 2000 };

static void query(int rows) {
    SPANTRACE_SCOPE("query");
    spantrace_count("rows", rows);
    usleep(ROUND_TRIP_US + rows * ROW_US);
}

// Returns the number of items. One customer in fifty buys wholesale.
static int load_cart(int customer) {
    SPANTRACE_SCOPE("load cart");
    query(1);
    return customer % 50 == 42 ? customer : 1 + customer % 4;
}

static void look_up_prices(int items) {
    SPANTRACE_SCOPE("prices");
    spantrace_count("items", items);
    for (int i = 0; i < items; i++)
        query(1);
}

static void pay(void) {
    SPANTRACE_SCOPE("pay");
    usleep(PAYMENT_US);
}

static void check_out(int customer) {
    SPANTRACE_SCOPE("checkout");
    char label[32];
    snprintf(label, sizeof label, "customer %d", customer);
    spantrace_label(label);
    look_up_prices(load_cart(customer));
    pay();
}

int main(void) {
    for (int customer = 0; customer < CUSTOMERS; customer++)
        check_out(customer);
    printf("served %d customers\n", CUSTOMERS);
    return 0;
}
