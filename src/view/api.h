/* The page's questions, apart from HTTP. A question is a name and then lines of KEY=VALUE. */
#pragma once

#include "view/jobs.h"
#include "view/viewer.h"

struct api {
    struct viewer *viewer;
    struct jobs jobs;
};

/* As in HTTP. */
enum api_status {
    API_OK = 200,
    API_NOT_YET = 202, /* the answer is the share that is done: ask again */
    API_REFUSED = 400, /* the answer is the reason */
    API_UNKNOWN = 404,
};

/* Appends JSON. May be called on many threads at once. */
enum api_status api_answer(struct api *api, const char *question, buffer *out);
