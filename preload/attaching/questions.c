#include "preload/attaching/questions.h"

#include "collector/system/descriptor_numbers.h"
#include "collector/system/pages.h"

#include <sys/time.h>

// A thread of the host waits for the answer, so an `attach` that is stuck must not hold it for
// long.
enum { PATIENCE_S = 10, PLAN_PATIENCE_S = 60 };

static struct invitation invitation;

struct invitation questions_swap_invitation(struct invitation given) {
    struct invitation earlier = invitation;
    invitation = given;
    return earlier;
}

bool has_been_invited(void) {
    return invitation.socket_name[0];
}

// A stop by ptrace makes a call with a time limit fail.
static bool transfer(int fd, bool sends, struct iovec rest, union passed_files *files) {
    while (rest.iov_len) {
        struct msghdr header = {
            .msg_iov = &rest, .msg_iovlen = 1, .msg_control = files, files ? sizeof *files : 0};
        long done = sends ? KERNEL(sendmsg, fd, &header, MSG_NOSIGNAL)
                          : KERNEL(recvmsg, fd, &header, MSG_CMSG_CLOEXEC);
        if (done == -EINTR)
            continue;
        if (done <= 0)
            return false;
        rest = (struct iovec){(char *)rest.iov_base + done, rest.iov_len - (size_t)done};
        files = NULL;
    }
    return true;
}

static struct descriptor_use connect_to_attach(long patience_s) {
    numbers_begin_opening();
    struct descriptor_use use =
        descriptor_take(KERNEL(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC));
    numbers_end_opening();
    struct timeval patience = {.tv_sec = patience_s};
    KERNEL(setsockopt, use.fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    KERNEL(setsockopt, use.fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    struct sockaddr_un address;
    socklen_t length = invitation_address(&invitation, &address);
    if (KERNEL(connect, use.fd, &address, length) == 0)
        return use;
    descriptor_done(use);
    return (struct descriptor_use){.fd = -ECONNREFUSED};
}

static void receive(int fd, struct answer *answer) {
    struct message message = {0};
    union passed_files passed = {0};
    bool is_there = transfer(fd, false, (struct iovec){&message, sizeof message}, &passed);
    int files[MAX_PASSED_FILES];
    memcpy(files, CMSG_DATA(&passed.header), sizeof files);
    for (size_t i = 0;
         i < MAX_PASSED_FILES && CMSG_LEN((i + 1) * sizeof(int)) <= passed.header.cmsg_len; i++)
        answer->files[i] = descriptor_take(files[i]);
    if (is_there && message.secret == invitation.attach_secret) {
        answer->payload_bytes = message.payload_bytes;
        answer->payload = pages_map(answer->payload_bytes + 1);
    }
    if (answer->payload &&
        transfer(fd, false, (struct iovec){answer->payload, answer->payload_bytes}, NULL))
        return;
    answer_release(answer);
    for (size_t i = 0; i < MAX_PASSED_FILES; i++) {
        descriptor_done(answer->files[i]);
        answer->files[i].fd = -EBADF;
    }
}

struct answer ask_attach(enum question question, struct iovec payload) {
    struct answer answer = {.files = {{.fd = -EBADF}, {.fd = -EBADF}}};
    struct descriptor_use use =
        connect_to_attach(question == ASK_PLAN ? PLAN_PATIENCE_S : PATIENCE_S);
    struct message message = {invitation.process_secret, question, (uint32_t)payload.iov_len};
    if (use.fd >= 0 && transfer(use.fd, true, (struct iovec){&message, sizeof message}, NULL) &&
        transfer(use.fd, true, payload, NULL))
        receive(use.fd, &answer);
    descriptor_done(use);
    return answer;
}

void answer_release(struct answer *answer) {
    pages_unmap(answer->payload, answer->payload_bytes + 1);
    answer->payload = NULL;
}
