/* `poolshim tune`: replays a trace through the pool under many settings, and picks the best.
 *
 *   script   turns the trace's events into steps that need no searching
 *   replay   runs steps through pool/ under one set of settings, as the shim would
 *   pass     streams the trace once, through a script and any number of replays
 *   search   which settings to try, and which to recommend
 *   present  the table, the export lines and the CSV
 */
#ifndef POOLSHIM_TUNE_H
#define POOLSHIM_TUNE_H

int command_tune(int argc, char **argv);

#endif
