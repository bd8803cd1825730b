fluoro_stage(sys USES fluoro_base)
