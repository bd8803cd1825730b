fluoro_stage(binary USES fluoro_base)
