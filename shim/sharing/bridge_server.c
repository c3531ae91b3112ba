#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "shim/runtime.h"
#include "shim/sharing/bridge.h"

enum { MOST_CLIENTS = 32, RETRY_MICROSECONDS = 10000 };

typedef struct offer {
    CUdeviceptr address;
    int descriptor;
    bridge_grant grant;
    bridge_ticket ticket;
    struct offer *next;
} offer;

/* Innermost: nothing else is locked under it. */
static pthread_mutex_t offers_mutex = PTHREAD_MUTEX_INITIALIZER;
static offer *offers;
static uint64_t server;
static atomic_int listener = -1;

/* Takes the same time however many bytes match. */
static bool same_ticket(const bridge_ticket *a, const bridge_ticket *b) {
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof *a; i++)
        difference |= ((const uint8_t *)a)[i] ^ ((const uint8_t *)b)[i];
    return !difference;
}

static void send_grant(int connection, offer *granted) {
    bridge_message message;
    bridge_prepare(&message, &granted->grant);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    memcpy(CMSG_DATA(rights), &granted->descriptor, sizeof(int));
    sendmsg(connection, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void answer(int connection) {
    bridge_ticket shown;
    if (recv(connection, &shown, sizeof shown, MSG_DONTWAIT | MSG_TRUNC) != sizeof shown)
        return;
    pthread_mutex_lock(&offers_mutex);
    for (offer *each = offers; each; each = each->next)
        if (same_ticket(&each->ticket, &shown))
            send_grant(connection, each);
    pthread_mutex_unlock(&offers_mutex);
}

typedef struct {
    struct pollfd watched[1 + MOST_CLIENTS]; /* the listener, then the clients, oldest first */
    size_t count;
} room;

static void dismiss(room *waiting, size_t i) {
    close(waiting->watched[i].fd);
    memmove(&waiting->watched[i], &waiting->watched[i + 1],
            (--waiting->count - i) * sizeof *waiting->watched);
}

/* False if the program has closed the listener. */
static bool admit(room *waiting) {
    int connection = accept4(waiting->watched[0].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0) {
        bool is_gone = errno == EBADF || errno == ENOTSOCK || errno == EINVAL;
        usleep(RETRY_MICROSECONDS);
        return !is_gone;
    }
    if (!bridge_peer_is_own_user(connection)) {
        close(connection);
        return true;
    }
    if (waiting->count > MOST_CLIENTS)
        dismiss(waiting, 1);
    waiting->watched[waiting->count++] = (struct pollfd){.fd = connection, .events = POLLIN};
    return true;
}

static void serve(void) {
    room waiting = {.watched = {{.fd = listener, .events = POLLIN}}, .count = 1};
    do {
        if (poll(waiting.watched, waiting.count, -1) < 0)
            usleep(RETRY_MICROSECONDS);
        for (size_t i = waiting.count; i-- > 1;) {
            if (waiting.watched[i].revents) {
                answer(waiting.watched[i].fd);
                dismiss(&waiting, i);
            }
        }
    } while (!waiting.watched[0].revents || admit(&waiting));
}

static bool fill_randomly(void *bytes, size_t size) {
    return TEMP_FAILURE_RETRY(getrandom(bytes, size, 0)) == (long)size;
}

static bool start(void) {
    struct sockaddr_un address;
    if (!fill_randomly(&server, sizeof server))
        return false;
    socklen_t length = bridge_address(server, &address);
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) ||
        listen(listener, SOMAXCONN) || !runtime_spawn("poolshim-ipc", serve)) {
        bridge_abandon();
        return false;
    }
    notice(LOG_WARN, "sharing pool memory through a bridge, which only a preloaded process can "
                     "open; for any other importer set POOLSHIM_BACKING=native");
    return true;
}

static offer **find(CUdeviceptr address) {
    offer **link = &offers;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

static offer *create(CUdeviceptr address, int descriptor, const bridge_grant *grant) {
    offer *fresh = listener >= 0 || start() ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return NULL;
    *fresh = (offer){address, descriptor, *grant, .ticket.server = server};
    memcpy(fresh->ticket.magic, BRIDGE_MAGIC, sizeof fresh->ticket.magic);
    if (fill_randomly(fresh->ticket.secret, sizeof fresh->ticket.secret))
        return fresh;
    free(fresh);
    return NULL;
}

bool bridge_offer(CUdeviceptr address, int descriptor, const bridge_grant *grant,
                  bridge_ticket *ticket) {
    pthread_mutex_lock(&offers_mutex);
    offer **link = find(address);
    if (!*link)
        *link = create(address, descriptor, grant);
    bool offered = *link;
    if (offered)
        *ticket = (*link)->ticket;
    pthread_mutex_unlock(&offers_mutex);
    return offered;
}

void bridge_revoke(CUdeviceptr address) {
    pthread_mutex_lock(&offers_mutex);
    offer **link = find(address);
    offer *revoked = *link;
    if (revoked)
        *link = revoked->next;
    pthread_mutex_unlock(&offers_mutex);
    free(revoked);
}

bool bridge_is_own(const bridge_ticket *ticket) {
    pthread_mutex_lock(&offers_mutex);
    bool own = listener >= 0 && ticket->server == server;
    pthread_mutex_unlock(&offers_mutex);
    return own;
}

void bridge_abandon(void) {
    int abandoned = atomic_exchange(&listener, -1);
    if (abandoned >= 0)
        close(abandoned);
}
