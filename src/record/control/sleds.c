#include "record/control/sleds.h"

#include "patch/sleds.h"

static struct error *find_area(struct tracee *tracee, uint64_t agent, uint64_t stubs,
                               struct stub_area *found)
{
    auto_vector area_list areas = {0};
    struct error *err = install_read_areas(tracee, agent, &areas);
    for (size_t i = 0; !err && i < areas.count; i++) {
        *found = areas.items[i];
        if (found->code_end && found->start == stubs)
            return NULL;
    }
    return err ? err : error_new("the program wrote over our table of stubs");
}

bool sleds_serve(struct modules *modules, struct shared *shared, int tid, uint64_t agent,
                 const uint64_t arguments[4])
{
    const struct range range = {arguments[1], arguments[1] + arguments[2]};
    bool lends = arguments[3], is_exact = true;
    struct stub_area area = {0};
    struct sled_site site = {.area = &area};
    auto_error struct error *err = tracee_stop(tid, &site.tracee);
    if (!err)
        err = find_area(site.tracee, agent, arguments[0], &area);
    const struct module *module =
        !err && area.module < modules->all.count ? modules->all.items[area.module] : NULL;
    site.image = module ? &module->image : NULL;
    site.plan = module ? &module->plan : NULL;
    bool is_done = module && (!lends || sleds_can_be_lent(&site, range));
    if (is_done)
        err = lends ? sleds_lend(&site, range, &is_exact) : sleds_take_back(&site, &is_exact);
    tracee_release(site.tracee);
    if (is_done && (err || !is_exact)) {
        shared->dropped++;
        notes_add(modules->notes, "calls in %s may be missing from %s", module->path,
                  lends ? "other threads, while the program patched its sleds"
                        : "sleds that the program left in a state that we don't know");
    }
    return is_done && !err;
}

struct error *module_restore(const struct module *module, struct tracee *tracee, uint64_t agent,
                             uint64_t stubs)
{
    struct stub_area area;
    struct error *err = find_area(tracee, agent, stubs, &area);
    return err ? err
               : uninstall_keeping_sleds(
                     &(struct sled_site){tracee, &module->image, &module->plan, &area});
}
