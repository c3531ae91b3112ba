#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim/sharing/bridge.h"

socklen_t bridge_address(uint64_t server, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "poolshim-%016llx",
                          (unsigned long long)server);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool bridge_peer_is_own_user(int connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid();
}

void bridge_prepare(bridge_message *message, bridge_grant *grant) {
    *message = (bridge_message){.content = {grant, sizeof *grant},
                                .header = {.msg_iov = &message->content,
                                           .msg_iovlen = 1,
                                           .msg_control = message->control,
                                           .msg_controllen = sizeof message->control}};
}

static int receive(int connection, bridge_grant *grant) {
    bridge_message message;
    bridge_prepare(&message, grant);
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC));
    struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&message.header) : NULL;
    int descriptor = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len >= CMSG_LEN(sizeof descriptor))
        memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    if (descriptor >= 0 && size != sizeof *grant) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static int ask(const bridge_ticket *ticket, bridge_grant *grant) {
    const struct timeval patience = {.tv_sec = BRIDGE_PATIENCE_SECONDS};
    struct sockaddr_un address;
    socklen_t length = bridge_address(ticket->server, &address);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    bool asked = !TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, length)) &&
                 bridge_peer_is_own_user(connection) &&
                 TEMP_FAILURE_RETRY(send(connection, ticket, sizeof *ticket, MSG_NOSIGNAL)) > 0;
    int descriptor = asked ? receive(connection, grant) : -1;
    int error = errno;
    close(connection);
    errno = error;
    return descriptor;
}

/* A crowded server drops the connections that have been silent longest, which may be this one. */
int bridge_redeem(const bridge_ticket *ticket, bridge_grant *grant) {
    enum { ATTEMPTS = 3 };
    int descriptor = -1;
    errno = 0;
    for (int i = 0; i < ATTEMPTS && descriptor < 0 && errno != EAGAIN; i++)
        descriptor = ask(ticket, grant);
    return descriptor;
}
