fluoro_stage(top
  SOURCES monitor.c snapshot.c stream.c tally.c
  USES fluoro_analysis fluoro_record)
