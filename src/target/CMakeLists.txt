fluoro_stage(target USES fluoro_isa fluoro_sys)
