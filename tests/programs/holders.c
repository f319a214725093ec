// Heaps whose holders are known by construction. Blocks are zeroed, so none has a stale pointer.
#include "testing.h"

#include <sys/mman.h>
#include <sys/prctl.h>

struct node {
    struct node *next;
    void *payload;
};

struct node *queue;
struct {
    struct node *first, *last;
} ends;
void *reader, *writer;
void *gauges[3];
void *red, *green, *blue;
__thread void *scratch;

NOINLINE static void *make_buffer(size_t size) {
    return keep(calloc(1, size));
}

NOINLINE static struct node *make_node(struct node *next) {
    struct node *node = calloc(1, sizeof *node);
    node->next = next;
    node->payload = make_buffer(100);
    return node;
}

NOINLINE static void push(int count) {
    while (count--)
        queue = make_node(queue);
}

NOINLINE static void remember(void) {
    static void *volatile memo;
    memo = make_buffer(7000);
    keep(memo);
}

NOINLINE static void **map_page(void) {
    return keep(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

NOINLINE static void lose_list(void) {
    struct node *list = NULL;
    for (int i = 0; i < 10; i++)
        list = make_node(list);
}

static void roots(void) {
    lose_list();
    wipe_stack();
    push(1000);
    ends.last = make_node(NULL);
    ends.first = make_node(ends.last);
    reader = writer = make_buffer(2000);
    red = green = blue = make_buffer(2500);
    for (int i = 0; i < 3; i++)
        gauges[i] = (char *)make_buffer(1000) + 500;
    scratch = make_buffer(5000);
    remember();
    map_page()[5] = make_buffer(6000);
    void *volatile local = make_buffer(8000);
    struct node *volatile cursor = queue->next->next;
    spantrace_scan();
    keep(local);
    keep(cursor);
}

static void *hold_on_stack(void *unused) {
    prctl(PR_SET_NAME, "worker");
    void *volatile local = make_buffer(9000);
    spantrace_scan();
    free(local);
    return unused;
}

static void thread(void) {
    join_thread(start_thread(hold_on_stack, NULL));
}

static void growth(void) {
    reader = make_buffer(50000);
    writer = make_buffer(3000);
    push(10);
    spantrace_scan();
    push(20);
    spantrace_scan();
    push(40);
    free(writer);
    writer = NULL;
    spantrace_scan();
}

// Three quarters of the nodes go to one variable, and a local variable points into its list.
static void two_lists(void) {
    for (int i = 0; i < 8000; i++) {
        struct node **list = i % 4 ? &queue : &ends.first;
        *list = make_node(*list);
        churn("request", 1, 10);
    }
    struct node *volatile cursor = queue->next;
    spantrace_scan();
    keep(cursor);
}

static void many(void) {
    push(100000);
}

static void family(void) {
    push(10);
    pid_t child = fork();
    if (child == 0) {
        reader = memset(make_buffer(3000000), 1, 3000000);
        exit(0);
    }
    expect_success(child);
}

static void killed(void) {
    push(10);
    raise(SIGKILL);
}

// Standard input has lines of "block SITE", "edge FROM TO" and "root VARIABLE TO".
enum { MOST_BLOCKS = 4096, MOST_LINKS = 8 };
void *variables_0[MOST_BLOCKS], *variables_1[MOST_BLOCKS], *variables_2[MOST_BLOCKS];

#define SITE(number)                                                                               \
    NOINLINE static void **site_##number(void) {                                                   \
        return keep(calloc(MOST_LINKS + (number), sizeof(void *)));                                \
    }
SITE(0)
SITE(1)
SITE(2)
SITE(3)
SITE(4)
SITE(5)
SITE(6)
SITE(7)
SITE(8)
SITE(9)
static void **(*const sites[])(void) = {site_0, site_1, site_2, site_3, site_4,
                                        site_5, site_6, site_7, site_8, site_9};

// Lists whose blocks come from the sites in ever new orders.
static void tangle(void) {
    enum { LISTS = 40000, LENGTH = 12 };
    void **lists = reader = make_buffer(LISTS * sizeof(void *));
    for (int i = 0; i < LISTS * LENGTH; i++) {
        void **block = sites[random() % 10]();
        *block = lists[i / LENGTH];
        lists[i / LENGTH] = block;
    }
    spantrace_scan();
}

static void link_from(void **words, void *to) {
    while (*words)
        words++;
    *words = to;
}

static void graph(void) {
    void **variables[] = {variables_0, variables_1, variables_2};
    static void **blocks[MOST_BLOCKS];
    char line[64], *end;
    for (size_t count = 0; fgets(line, sizeof line, stdin);) {
        long first = strtol(strchr(line, ' '), &end, 10), second = strtol(end, NULL, 10);
        if (line[0] == 'b')
            blocks[count++] = sites[first]();
        else
            link_from(line[0] == 'e' ? blocks[first] : variables[first], blocks[second]);
    }
    memset(keep((void *)blocks), 0, sizeof blocks);
    spantrace_scan();
}

int main(int argc, char **argv) {
    SCENARIO(roots);
    SCENARIO(thread);
    SCENARIO(growth);
    SCENARIO(two_lists);
    SCENARIO(many);
    SCENARIO(family);
    SCENARIO(killed);
    SCENARIO(graph);
    SCENARIO(tangle);
    return 2;
}
