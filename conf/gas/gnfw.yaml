profile: gnfw
