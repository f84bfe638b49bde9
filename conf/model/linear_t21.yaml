name: linear_t21
