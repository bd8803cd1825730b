fluoro_stage(top USES fluoro_analysis fluoro_record)
