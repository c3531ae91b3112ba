/* One-line messages on stderr, prefixed "poolshim: ". Safe from any thread: no allocation, no
 * stdio lock, no SIGPIPE, and errno is kept. Control characters in the text are escaped. */
#ifndef POOLSHIM_NOTICE_H
#define POOLSHIM_NOTICE_H

typedef enum { LOG_OFF, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG } log_level;

/* The level is LOG_WARN until this is called. */
void notice_set_level(log_level level);

void notice(log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
