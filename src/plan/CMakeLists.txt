fluoro_stage(plan USES fluoro_isa fluoro_binary)
