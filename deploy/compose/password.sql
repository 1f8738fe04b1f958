\getenv password CDC_PASSWORD
ALTER ROLE cardwatch_cdc PASSWORD :'password';
