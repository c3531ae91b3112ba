/* The page's markup and scripts are fixed. Everything from a report travels as JSON, with the
 * characters of markup escaped, and the scripts show it only as text. */
#include "report/advice.h"
#include "report/command/formats.h"
#include "report/json.h"

static const unsigned char style[] = {
#include "style.inc"
};
static const unsigned char body[] = {
#include "body.inc"
};
static const unsigned char script[] = {
#include "script.inc"
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<title>poolshim report</title>\n<style>\n";

static void put_spread(writer *out, const char *name, const job *merged, const spread *over) {
    put_format(out, ",\"%s\":{\"sum\":", name);
    put_number(out, over->sum);
    put_number_member(out, "least", spread_least(merged, over));
    put_number_member(out, "most", over->most);
    put_text_member(out, "most_at", over->most_at);
    put(out, "}");
}

static void put_row(writer *out, const job *merged, const report_row *row) {
    row_spread over = job_row_spread(merged, &row->name);
    put_name_members(out, &row->name);
    put_field_members(out, counter_fields, &row->counters);
    put_number_member(out, "estimated_saved_ns", row->saved_ns);
    put_number_member(out, "peak_is_bound", row->peak_is_bound);
    put_spread(out, "bytes_spread", merged, &over.bytes);
    put(out, "}");
}

static void put_advice(writer *out, const profile *run, const row_list *rows) {
    writer lines = {.descriptor = -1}; /* three lines never fill its buffer */
    advice_write(&lines, run, rows);
    lines.buffer[lines.length] = '\0';
    put_text_member(out, "advice", lines.buffer);
}

static void put_data(writer *out, const job *merged, const row_list *rows) {
    out->is_inside_html = true;
    put(out, "{\"report\":");
    profile_write_json(out, &merged->run);
    put_number_member(out, "files", merged->file_count);
    put_advice(out, &merged->run, rows);
    put_spread(out, "device_peak_spread", merged, &merged->peaks[KIND_DEVICE]);
    put(out, ",\"rows\":[");
    for (size_t i = 0; i < rows->count; i++) {
        put(out, i ? ",\n" : "\n");
        put_row(out, merged, rows->items[i]);
    }
    put(out, "]}");
}

void html_write(writer *out, const job *merged, const row_list *rows) {
    put(out, head);
    put_bytes(out, (const char *)style, sizeof style);
    put(out, "</style>\n</head>\n<body>\n");
    put_bytes(out, (const char *)body, sizeof body);
    put(out, "<script id=\"data\" type=\"application/json\">");
    put_data(out, merged, rows);
    put(out, "</script>\n<script>\n");
    put_bytes(out, (const char *)script, sizeof script);
    put(out, "</script>\n</body>\n</html>\n");
}
