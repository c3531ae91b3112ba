/* Prints the table of settings, tab-separated, for the tests written in Python. */
#include <stdio.h>

#include "report/settings/table.h"

int main(void) {
    for (const setting *row = setting_table; row < setting_table + SETTING_COUNT; row++)
        printf(SETTING_PREFIX "%s\t%s\t%s\t%s\n", row->name, row->default_text, row->type->accepts,
               row->meaning);
    return 0;
}
