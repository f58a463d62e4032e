#include "analyzer/memory/data.h"

#include "analyzer/memory/traffic.h"

void data_init(struct data *data, const struct model *whole, const struct loops *loops)
{
    accesses_init(&data->accesses, whole);
    relations_init(&data->relations, &data->accesses);
    data->host_uses = host_uses_find(&data->accesses);
    data->repeats = repeats_find(&data->accesses);
    data->traffic = traffic_find(&data->accesses);
    data->races = races_find(&data->accesses, &data->relations, loops);
}

void data_clear(struct data *data)
{
    g_array_unref(data->races);
    g_free(data->traffic);
    g_free(data->repeats);
    g_free(data->host_uses);
    relations_clear(&data->relations);
    accesses_clear(&data->accesses);
}
