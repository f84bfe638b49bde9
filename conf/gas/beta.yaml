profile: beta
