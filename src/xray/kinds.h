/* The kinds of sled, as the compiler numbers them and as handlers get them. Also for assembly. */
#pragma once

#define SLED_ENTRY 0
#define SLED_EXIT 1
#define SLED_TAIL 2
#define SLED_LOGGED_ENTRY 3
#define SLED_EVENT 4
#define SLED_TYPED_EVENT 5
#define SLED_KINDS 6
