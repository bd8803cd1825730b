/* Valid as C and as C++. */
#include "fluoro.h"

int main(void)
{
    int only_for_markers = 1;
    size_t count = 1;
    struct fluoro_site *site = fluoro_register("name", __FILE__, __LINE__);
    fluoro_start(NULL);
    fluoro_set_handlers(NULL);
    fluoro_install_at(site, "name");
    fluoro_uninstall_at(site);
    fluoro_install_matching("*", NULL, &count);
    fluoro_uninstall_matching("*", NULL, NULL);
    FLUORO_ZONE("one");
    FLUORO_ZONE("two");
    fluoro_zone_begin(site);
    fluoro_argument(only_for_markers);
    fluoro_zone_end(site);
    fluoro_event("text", 4);
    fluoro_typed_event(1, "text", 4);
    fluoro_counter("name", only_for_markers);
    fluoro_frame();
    fluoro_snapshot();
    fluoro_thread_name("name");
    fluoro_flow_begin(1);
    fluoro_flow_step(1);
    fluoro_flow_end(1);
    return fluoro_stop() || *fluoro_last_error() || count;
}
