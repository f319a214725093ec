// A toy batch job that turns orders into invoices. It frees all that it allocates, but holds far
// more at one time than it needs. docs/guides/lower-a-peak.md finds out why.
//
//     cc -g -Ipreload examples/invoices.c -o invoices
#include <spantrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ORDERS = 20000, ORDER_BYTES = 200, INVOICE_BYTES = 512 };

struct order {
    char *customer;
    long cents;
};

static size_t bytes_sent;

static void *xmalloc(size_t size) {
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

// Stands for reading a file, which has a line for each order.
static char *download(void) {
    SPANTRACE_SCOPE("download");
    char *text = xmalloc(ORDERS * ORDER_BYTES + 1);
    for (int i = 0; i < ORDERS; i++)
        sprintf(text + i * ORDER_BYTES, "customer-%05d,%*d\n", i, ORDER_BYTES - 16, i % 977);
    return text;
}

static struct order *parse(const char *text) {
    SPANTRACE_SCOPE("parse");
    struct order *orders = xmalloc(ORDERS * sizeof *orders);
    for (int i = 0; i < ORDERS; i++, text += ORDER_BYTES) {
        size_t length = strcspn(text, ",");
        orders[i].customer = strndup(text, length);
        orders[i].cents = strtol(text + length + 1, NULL, 10);
    }
    return orders;
}

static char *format_invoice(const struct order *order) {
    char *invoice = xmalloc(INVOICE_BYTES);
    snprintf(invoice, INVOICE_BYTES, "%s owes %ld cents\n", order->customer, order->cents);
    return invoice;
}

static void send_invoice(char *invoice) {
    bytes_sent += strlen(invoice);
    free(invoice);
}

static void bill(const struct order *orders) {
    SPANTRACE_SCOPE("bill");
    static char *invoices[ORDERS];
    for (int i = 0; i < ORDERS; i++)
        invoices[i] = format_invoice(&orders[i]);
    for (int i = 0; i < ORDERS; i++)
        send_invoice(invoices[i]);
}

int main(void) {
    char *text = download();
    struct order *orders = parse(text);
    bill(orders);
    free(text);
    for (int i = 0; i < ORDERS; i++)
        free(orders[i].customer);
    free(orders);
    printf("sent %d invoices, %zu bytes\n", ORDERS, bytes_sent);
    return 0;
}
