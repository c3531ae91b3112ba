#include <string.h>

#include "report/command/formats.h"
#include "report/escape.h"

static bool opens_formula(const char *text) {
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

/* An apostrophe keeps a spreadsheet from running the text. In some locales ';' starts a cell. */
static void put_cell(writer *out, const char *text) {
    char shown[ESCAPED_CHARACTER_MAX];
    put(out, "\"");
    for (bool starts_cell = true; *text;) {
        put(out, starts_cell && opens_formula(text) ? "'" : "");
        put(out, *text == '"' ? "\"" : "");
        starts_cell = *text == ';';
        put_bytes(out, shown, escape_next(&text, shown));
    }
    put(out, "\"");
}

static void put_text(writer *out, const char *text) {
    put(out, ",");
    put_cell(out, text);
}

static void put_count(writer *out, uint64_t number) {
    put(out, ",");
    put_number(out, number);
}

static void put_header(writer *out) {
    put(out, "function,file,line,offset,module,via,kind,tag");
    for (const field *each = counter_fields; each->name; each++)
        put_format(out, ",%s", each->name);
    put(out,
        ",estimated_saved_ns,stacks,peak_is_bound,processes,least_bytes,most_bytes,most_bytes_at,"
        "least_peak,most_peak,most_peak_at\n");
}

static void put_spread(writer *out, const job *merged, const spread *over) {
    put_count(out, spread_least(merged, over));
    put_count(out, over->most);
    put_text(out, over->most_at);
}

static void put_row(writer *out, const job *merged, const report_row *row) {
    row_spread over = job_row_spread(merged, &row->name);
    put_cell(out, row->name.function);
    put_text(out, row->name.file);
    put_count(out, row->name.line);
    put_count(out, row->name.offset);
    put_text(out, row->name.module);
    put_text(out, row->name.via);
    put_text(out, kind_name(row->name.kind));
    put_text(out, row->name.tag);
    for (const field *each = counter_fields; each->name; each++)
        put_count(out, field_of(&row->counters, each));
    put_count(out, row->saved_ns);
    put_count(out, row->stack_count);
    put_count(out, row->peak_is_bound);
    put_count(out, over.bytes.count);
    put_spread(out, merged, &over.bytes);
    put_spread(out, merged, &over.peak);
    put(out, "\n");
}

void csv_write(writer *out, const job *merged, const row_list *rows, uint64_t most) {
    put_header(out);
    for (size_t i = 0; i < rows->count && i < most; i++)
        put_row(out, merged, rows->items[i]);
}
