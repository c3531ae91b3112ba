/* Settings as text, in the one spelling that parses back to exactly the same value. */
#ifndef POOLSHIM_SETTINGS_SHOW_H
#define POOLSHIM_SETTINGS_SHOW_H

#include "report/settings/table.h"

typedef struct {
    char text[SETTING_PATH_MAX];
} setting_text;

setting_text setting_show(const settings *config, const setting *row);

/* Parses this process's environment, with each complaint on stderr. False if there was any. */
bool settings_from_environment(settings *config);

#endif
