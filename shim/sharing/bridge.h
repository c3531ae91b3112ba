/* The pool bridge: legacy IPC for a block that came from the shim's pool.
 *
 * Pool memory is shared by file descriptor, which does not fit in a 64-byte handle. So the handle
 * holds the name of the exporter's abstract Unix socket and a random secret for the one block. The
 * importer sends the secret, and gets the descriptor and the block's place in the pool. Each side
 * talks only to its own user. The socket and its thread exist only after the first export. */
#ifndef POOLSHIM_BRIDGE_H
#define POOLSHIM_BRIDGE_H

#include <sys/socket.h>
#include <sys/un.h>

#include "shim/intercept/driver.h"

/* The last character is the protocol's version. */
#define BRIDGE_MAGIC "poolshm1"

enum { BRIDGE_SECRET_BYTES = 16, BRIDGE_PATIENCE_SECONDS = 10 };

typedef struct {
    char magic[sizeof BRIDGE_MAGIC - 1];
    uint64_t server;
    uint8_t secret[BRIDGE_SECRET_BYTES];
} bridge_ticket;

_Static_assert(sizeof(bridge_ticket) <= sizeof(CUipcMemHandle), "a ticket travels as a handle");

typedef struct {
    CUmemPoolPtrExportData place;
    uint64_t pool; /* tells the exporter's pools apart */
} bridge_grant;

/* Lets holders of the ticket import the block until it is revoked. The descriptor stays the
 * caller's, and open until then. The same block always gets the same ticket. */
bool bridge_offer(CUdeviceptr address, int descriptor, const bridge_grant *grant,
                  bridge_ticket *ticket);

void bridge_revoke(CUdeviceptr address);

bool bridge_is_own(const bridge_ticket *ticket);

/* In a forked child: the socket is the parent's. */
void bridge_abandon(void);

/* Returns the pool's descriptor, which the caller closes, or -1. */
int bridge_redeem(const bridge_ticket *ticket, bridge_grant *grant);

/* For both ends. */
socklen_t bridge_address(uint64_t server, struct sockaddr_un *address);
bool bridge_peer_is_own_user(int connection);

typedef struct {
    struct msghdr header;
    struct iovec content;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} bridge_message;

void bridge_prepare(bridge_message *message, bridge_grant *grant);

#endif
