/* The agent enters each signal handler of the program through a thunk of that handler's own. */
#pragma once

/* Distinct handler functions in one process. Past these, it stops being recorded. */
#define MOST_HANDLERS 1024
#define HANDLER_THUNK_SIZE 10
