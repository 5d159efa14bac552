# Recorded from 6f59c14. Never edited.
sam deploy:
- requires SlackWebhookUrl
parameter SlackWebhookUrl:
- takes 'none'
- takes 'https://example.com/a'
parameter AlarmEmail:
- takes ''
- takes 'me@example.com'
parameter TickMinutes:
- takes 1
- takes 5
- takes 60
parameter Schedule:
- takes 'ENABLED'
- takes 'DISABLED'
parameter DestinationArns:
- takes ''
- takes 'arn:aws:sns:us-east-1:1:a,arn:aws:events:us-east-1:1:b'
parameter PublicCatalog:
- takes 'ENABLED'
- takes 'DISABLED'
parameter Dashboard:
- takes 'ENABLED'
- takes 'DISABLED'
parameter SlashCommand:
- takes 'ENABLED'
- takes 'DISABLED'
parameter LogRetentionDays:
- takes 1
- takes 3
- takes 5
- takes 7
- takes 14
- takes 30
- takes 60
- takes 90
- takes 180
- takes 365
- takes 731
parameter Endpoint:
- takes ''
- takes 'https://example.com/a'
output Bucket: []
output Table: []
output SlackSecret: []
output ParameterPrefix: []
output StateMachine: []
output AlertTopic: []
output AlarmTopic: []
output SlashCommandUrl:
- requires a condition
output LogGroup: []
output GlueDatabase: []
output GcpRoleName: []
output CatalogUrl:
- requires a condition
output DashboardName:
- requires a condition
resource Bucket:
- AWS::S3::Bucket
- DeletionPolicy retains it
- UpdateReplacePolicy retains it
resource Table:
- AWS::DynamoDB::Table
- DeletionPolicy retains it
- UpdateReplacePolicy retains it
- 'requires KeySchema [{''AttributeName'': ''pk'', ''KeyType'': ''HASH''}, {''AttributeName'': ''sk'', ''KeyType'': ''RANGE''}]'
- has KeySchema
resource SlackSecret:
- AWS::SecretsManager::Secret
resource AlertTopic:
- AWS::SNS::Topic
resource Logs:
- AWS::Logs::LogGroup
resource Distribution:
- AWS::CloudFront::Distribution
- requires a condition
resource GlueDatabase:
- AWS::Glue::Database
resource StateMachine:
- AWS::Serverless::StateMachine
resource SlashUrl:
- AWS::Lambda::Url
- requires a condition
- requires TargetFunctionArn SlashReceiveFunction.Arn
- has TargetFunctionArn
resource AlarmTopic:
- AWS::SNS::Topic
