#include <stdio.h>
#include <xray/xray_interface.h>

int main()
{
    printf("%zu %zu", __xray_max_function_id(), __xray_function_address(1));
    printf(" %d", __xray_patch());
    printf(" %d", __xray_unpatch());
    printf(" %d", __xray_patch_function(1));
    printf(" %d\n", __xray_remove_handler());
}
